<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="weather" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="mqtt">
    <property name="url">tcp://127.0.0.1:1883</property>
    <property name="topic">home/weather</property>
  </from>
  <!-- The weather station sends a line such as "outside 7.5 C". -->
  <mapping type="text" customMapping="enable">
    <property>
      <from regex="outside (\S+) C"/>
      <to name="outside" type="double"/>
    </property>
  </mapping>
  <to streamName="WeatherStatus" version="1.0.0"/>
</eventReceiver>
